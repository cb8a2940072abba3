/* Expressions as SQL, for plans, column names and messages. */
#include "column/text.h"
#include "expr/function.h"

#define QUOTED_BYTES 120
#define QUOTED_ARGS 8

typedef struct {
    bcj_slot_printer print_slot;
    void *context;
    bcj_buffer *out;
} printer;

static void print_string(bcj_string text, bcj_buffer *out) {
    bcj_buffer_add_byte(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte == '\'' || byte == '\\') bcj_buffer_add_byte(out, '\\');
        if (byte < ' ') bcj_buffer_printf(out, "\\u%04X", byte);
        else bcj_buffer_add_byte(out, byte);
    }
    bcj_buffer_add_byte(out, '\'');
}

/* Without what tells a number's or a NULL's type. */
static void print_plain(bcj_type type, bcj_value value, bcj_buffer *out) {
    if (value.is_null || type.kind <= BCJ_DECIMAL || bcj_type_is_nested(type) || type.kind == BCJ_YEAR_MONTH ||
        type.kind == BCJ_DAY_TIME) {
        bcj_value_print(type, value, out);
    } else if (type.kind == BCJ_STRING) {
        print_string(value.string, out);
    } else if (type.kind == BCJ_BINARY) {
        bcj_buffer_add_text(out, "X'");
        for (size_t i = 0; i < value.string.size; i++) bcj_buffer_printf(out, "%02X", (uint8_t)value.string.data[i]);
        bcj_buffer_add_byte(out, '\'');
    } else {
        bcj_buffer_printf(out, "%s '", bcj_type_name(type).text);
        bcj_value_print(type, value, out);
        bcj_buffer_add_byte(out, '\'');
    }
}

static void end_cast(bcj_type type, bcj_buffer *out) {
    bcj_buffer_add_text(out, " AS ");
    bcj_type_print(type, out);
    bcj_buffer_add_byte(out, ')');
}

/* Whether the literal's spelling would be read back as another type. */
static bool needs_cast(bcj_type type, bcj_value value) {
    if (value.is_null) return type.kind != BCJ_VOID;
    if (type.kind != BCJ_DECIMAL) return bcj_type_is_nested(type);
    return type.precision > BCJ_MAX(type.scale, 1) &&
           bcj_type_holds(bcj_type_decimal(type.precision - 1U, 0), value.integer);
}

static void print_literal(bcj_type type, bcj_value value, bcj_buffer *out) {
    static const char *const suffixes[BCJ_MAP + 1] = {
        [BCJ_TINYINT] = "Y", [BCJ_SMALLINT] = "S", [BCJ_BIGINT] = "L", [BCJ_FLOAT] = "F", [BCJ_DOUBLE] = "D"};
    bool is_cast = needs_cast(type, value);
    if (is_cast) bcj_buffer_add_text(out, "CAST(");
    print_plain(type, value, out);
    if (is_cast) end_cast(type, out);
    else if (suffixes[type.kind]) bcj_buffer_add_text(out, suffixes[type.kind]);
    else if (type.kind == BCJ_DECIMAL && !type.scale) bcj_buffer_add_text(out, "BD");
}

static void print_upper(const char *name, bcj_buffer *out) {
    for (; *name; name++) bcj_buffer_add_byte(out, (uint8_t)bcj_ascii_upper(*name));
}

static bool is_cast(const bcj_expr *call) {
    return call->function == &bcj_function_cast || call->function == &bcj_function_try_cast ||
           call->function == &bcj_function_lenient_cast;
}

static bool is_operator(const bcj_expr *call) {
    return call->function->is_infix && (call->n_args == 2 || call->function->form != BCJ_FORM_PLAIN);
}

static void print_expr(const printer *to, const bcj_expr *expr);

/* An operator gives a literal the type of its first argument, so the literal need not show it. */
static void print_arg(const printer *to, const bcj_expr *call, uint32_t i) {
    const bcj_expr *arg = call->args[i], *first = call->args[0];
    bool is_implied = (is_operator(call) || call->op == BCJ_OP_IN) && first->kind != BCJ_EXPR_LITERAL &&
                      (arg->type.kind != BCJ_DECIMAL || call->type.kind == BCJ_BOOLEAN);
    if (arg->kind == BCJ_EXPR_LITERAL && is_implied) print_plain(arg->type, arg->value, to->out);
    else print_expr(to, arg);
}

static void print_list(const printer *to, const bcj_expr *call, uint32_t first) {
    bcj_buffer_add_byte(to->out, '(');
    for (uint32_t i = first; i < call->n_args; i++) {
        if (i > first) bcj_buffer_add_text(to->out, ", ");
        print_arg(to, call, i);
    }
    if (call->lambda) {
        bcj_buffer_printf(to->out, ", %s -> ", call->lambda->parameters);
        bcj_expr_print(call->lambda->body, NULL, NULL, to->out);
    }
    bcj_buffer_add_byte(to->out, ')');
}

static void print_case(const printer *to, const bcj_expr *call) {
    bcj_buffer_add_text(to->out, "CASE");
    for (uint32_t i = 0; i < call->n_args; i++) {
        bcj_buffer_add_text(to->out, i % 2 ? " THEN " : i + 1 < call->n_args ? " WHEN " : " ELSE ");
        print_arg(to, call, i);
    }
    bcj_buffer_add_text(to->out, " END");
}

static void print_operator_name(const bcj_expr *call, bcj_buffer *out) {
    bcj_buffer_add_byte(out, ' ');
    print_upper(call->function->name, out);
    bcj_buffer_add_byte(out, ' ');
}

static void print_operator(const printer *to, const bcj_expr *call) {
    bcj_form form = call->function->form;
    bcj_buffer_add_text(to->out, call->op == BCJ_OP_NOT ? "(NOT " : "(");
    print_arg(to, call, 0);
    if (form == BCJ_FORM_IS_NULL || form == BCJ_FORM_IS_NOT_NULL) {
        bcj_buffer_add_text(to->out, form == BCJ_FORM_IS_NULL ? " IS NULL" : " IS NOT NULL");
    } else if (call->op == BCJ_OP_IN) {
        print_operator_name(call, to->out);
        print_list(to, call, 1);
    } else {
        for (uint32_t i = 1; i < call->n_args; i++) {
            print_operator_name(call, to->out);
            print_arg(to, call, i);
        }
    }
    bcj_buffer_add_byte(to->out, ')');
}

static void print_expr(const printer *to, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) {
        if (to->print_slot) to->print_slot(to->context, expr, to->out);
        else bcj_buffer_add_text(to->out, expr->name);
    } else if (expr->kind == BCJ_EXPR_LITERAL) {
        print_literal(expr->type, expr->value, to->out);
    } else if (is_cast(expr)) {
        bcj_buffer_add_text(to->out, expr->function == &bcj_function_try_cast ? "TRY_CAST(" : "CAST(");
        print_expr(to, expr->args[0]);
        end_cast(expr->type, to->out);
    } else if (expr->function->form == BCJ_FORM_CASE) {
        print_case(to, expr);
    } else if (is_operator(expr) || expr->op == BCJ_OP_IN || expr->op == BCJ_OP_NOT) {
        print_operator(to, expr);
    } else {
        bcj_buffer_add_text(to->out, expr->function->name);
        print_list(to, expr, 0);
    }
}

void bcj_expr_print(const bcj_expr *expr, bcj_slot_printer print_slot, void *context, bcj_buffer *out) {
    print_expr(&(printer){print_slot, context, out}, expr);
}

static void print_shortened(bcj_type type, bcj_value value, bcj_buffer *out) {
    size_t start = out->size;
    print_plain(type, value, out);
    if (out->size - start <= QUOTED_BYTES) return;
    out->size = start + bcj_utf8_valid_prefix(out->data + start, QUOTED_BYTES);
    bcj_buffer_add_text(out, "...");
}

void bcj_expr_print_with_values(const bcj_expr *call, const bcj_value *values, bcj_buffer *out) {
    bool is_bare = is_operator(call) || call->function == &bcj_function_number_key;
    if (is_cast(call)) bcj_buffer_add_text(out, "CAST(");
    else if (!is_bare) bcj_buffer_printf(out, "%s(", call->function->name);
    for (uint32_t i = 0; i < BCJ_MIN(call->n_args, QUOTED_ARGS); i++) {
        if (i && is_bare) print_operator_name(call, out);
        else if (i) bcj_buffer_add_text(out, ", ");
        print_shortened(call->args[i]->type, values[i], out);
    }
    if (is_cast(call)) end_cast(call->type, out);
    else if (!is_bare) bcj_buffer_add_text(out, call->n_args > QUOTED_ARGS ? ", ...)" : ")");
}
