"""Finding the catalog that a table's name is in."""

import re
from typing import Any

from py4j.java_gateway import is_instance_of
from pyspark.sql import SparkSession

from spanmill.configs import SpanmillError

_ATOMIC_CATALOG = "org.apache.spark.sql.connector.catalog.StagingTableCatalog"


def look_up(spark: SparkSession, name: str) -> tuple[Any, str, Any]:
    """The JVM's catalog for a table's name, the name of its namespace, and its identifier there."""
    gateway: Any = spark.sparkContext._gateway
    state = spark._jsparkSession.sessionState()
    parsed, catalogs = state.sqlParser().parseMultipartIdentifier(name), state.catalogManager()
    *namespace, table = (parsed.apply(at) for at in range(parsed.size()))
    if namespace and catalogs.isCatalogRegistered(namespace[0]):
        catalog = catalogs.catalog(namespace.pop(0))
    else:
        catalog, namespace = catalogs.currentCatalog(), namespace or list(catalogs.currentNamespace())
    if not is_instance_of(gateway, catalog, _ATOMIC_CATALOG):
        raise SpanmillError(
            f"the catalog of table {name} cannot replace a table in one commit: "
            "name a table in an Iceberg or Delta catalog, or leave out --table"
        )
    levels = gateway.new_array(gateway.jvm.java.lang.String, len(namespace))
    for at, level in enumerate(namespace):
        levels[at] = level
    identifier = gateway.jvm.org.apache.spark.sql.connector.catalog.Identifier.of(levels, table)
    return catalog, ".".join(namespace), identifier


def lacks_namespace(spark: SparkSession, catalog: Any, identifier: Any) -> bool:
    """Iceberg's Hadoop and JDBC catalogs make one with its first table. delta.`/path` needs none."""
    prefix = f"spark.sql.catalog.{catalog.name()}"
    kind = f"{spark.conf.get(f'{prefix}.type', '')} {spark.conf.get(f'{prefix}.catalog-impl', '')}"
    if re.search("(?i)hadoop|jdbc", kind) or "/" in identifier.name():
        return False
    return not catalog.namespaceExists(identifier.namespace())
