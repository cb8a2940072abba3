/* Spark records in each footer, as JSON, the types that Parquet's schema cannot show. */
#ifndef BCJ_FORMAT_PARQUET_SPARK_TYPES_H
#define BCJ_FORMAT_PARQUET_SPARK_TYPES_H

#include "format/parquet/schema.h"

#define BCJ_SPARK_TYPES_KEY "org.apache.spark.sql.parquet.row.metadata"

/* Makes intervals of the integers that stand for them, and refuses the columns that have a collation or a VARIANT. A
 * record that does not fit the tree is ignored. False if there is no memory. */
BCJ_NODISCARD bool bcj_parquet_apply_spark_types(bcj_bytes record, bcj_parquet_tree *tree);

#endif
