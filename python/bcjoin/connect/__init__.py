"""A Spark Connect server for the PySpark client. It only translates: libbcjoin resolves names and types."""
