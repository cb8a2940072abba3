/* Values as bytes that order as the values do, which those of a list or struct do not. */
#include "column/nested_key.h"
#include "expr/function.h"

/* No key is a prefix of another, so flipping every bit reverses the order. */
static bcj_status order_key(bcj_call *call, size_t row) {
    bcj_buffer *key = call->buffer;
    bcj_add_order_key(bcj_arg_type(call, 0), bcj_arg_value(call, 0, row), key);
    for (size_t i = 0; call->variant && i < key->size; i++) key->data[i] ^= 0xff;
    return bcj_put_buffer(call, row);
}

bcj_status bcj_expr_order_key(bcj_arena *arena, const bcj_expr **expr, bool descending, bcj_span span, bcj_error *err) {
    static const bcj_function functions[] = {{.name = "order_key", .row = order_key},
                                             {.name = "reverse_order_key", .row = order_key, .variant = true}};
    bcj_expr_context context = {.arena = arena};
    bcj_binding binding = bcj_binding_start(&context, span, err);
    return bcj_bind_apply(&binding, &functions[descending], bcj_type_of(BCJ_BINARY), expr);
}
