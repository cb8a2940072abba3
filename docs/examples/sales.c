/* Revenue by region, through the DataFrame calls. It runs alone, under mpirun and under srun.
 *
 *     cc sales.c -o sales $(pkg-config --cflags --libs bcjoin)
 *     bcjoin-generate data && mpirun -n 2 ./sales data/sales data/stores */
#include <bcjoin/bcjoin.h>
#include <stdio.h>
#include <unistd.h>

static bcj_code print_revenue(bcj_session *session, const char *sales_path, const char *stores_path) {
    bcj_df *sales = bcj_df_filter(bcj_read(session, sales_path, NULL), "quantity > 0");
    bcj_df *stores = bcj_read(session, stores_path, NULL);
    bcj_df *joined = bcj_df_join_using(sales, bcj_df_broadcast(stores), "store_id", "inner");
    bcj_df *revenue = bcj_df_aggregate(joined, "region", "count(*) AS sales, sum(amount) AS revenue");
    return bcj_df_write(bcj_df_order_by(revenue, "region"), &(bcj_target){.fd = STDOUT_FILENO, .format = "csv"});
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: sales SALES STORES\n", stderr);
        return 2;
    }
    bcj_session *session;
    bcj_code code = bcj_program_start(NULL, &session);
    if (code == BCJ_SUCCESS) code = print_revenue(session, argv[1], argv[2]);
    if (code != BCJ_SUCCESS && bcj_program_should_report()) fprintf(stderr, "sales: %s\n", bcj_last_error()->message);
    bcj_program_finish(session);
    return code != BCJ_SUCCESS;
}
