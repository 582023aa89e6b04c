"""`--table`: the same rows in a catalog table, such as Iceberg's or Delta's, in one commit."""
