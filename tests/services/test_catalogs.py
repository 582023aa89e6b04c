"""--table, on real Iceberg and Delta."""

import pytest
import shell_examples
from s3 import SERVICES
from sessions import local_spark
from tables import day, expected, together, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files
from spanmill.reader import Reader

APPEND = {"partition_by": "dt", "append": True}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    properties = {
        "spark.driver.extraClassPath": f"{SERVICES}/jars/catalogs/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(folder / "ice"),
    }
    with local_spark(folder, properties) as session:
        yield session


@pytest.fixture(params=["iceberg", "delta"])
def table(request, spark, tiny, tmp_path):
    class Table:
        format = request.param
        name = ("ice.db." if format == "iceberg" else "") + tmp_path.name

        def night(self, *days, output="out", **settings):
            source = write(tmp_path / "in.parquet", together(*days))
            return answer_files(source, tmp_path / output, model=tiny, **{"table": self.name} | settings)

        def ids(self):
            return sorted(row.id for row in spark.table(self.name).collect())

        def partitioning(self):
            return [column.name for column in spark.catalog.listColumns(self.name) if column.isPartition]

        def commits(self):
            history = (
                f"select * from {self.name}.snapshots"
                if self.format == "iceberg"
                else f"describe history {self.name}"
            )
            return spark.sql(history).count()

    return Table()


def test_each_night_is_one_commit_and_a_bad_night_none(table, spark, tiny):
    table.night(day(1))
    table.night(day(2))
    rows = spark.table(table.name).drop("qa_latency_ms").orderBy("id").collect()
    assert [row.asDict(True) for row in rows] == expected(Reader(tiny), day(2))
    for output in ("out", "fresh"):
        with pytest.raises(SpanmillError, match="--allow-shrink"):
            table.night(day(3, 1), output=output)
    table.night(day(3), output="trial", limit=1)
    assert (table.ids(), table.commits()) == (day(2)["id"], 2)
    table.night(day(3), prefix="x_")
    assert (table.ids(), "x_answer" in spark.table(table.name).columns) == (day(3)["id"], True)


def test_append_replaces_only_tonights_partitions(table, spark):
    table.night(day(1), day(2), table=None, **APPEND)
    table.night(day(3), **APPEND)  # the table gets the earlier nights too
    table.night(day(2, 3) | {"lang": ["et"] * 3}, **APPEND)
    table.night(day(4), output="another", **APPEND)
    assert table.ids() == together(day(1), day(2, 3), day(3), day(4))["id"].to_pylist()
    assert spark.table(table.name).where("lang = 'et'").count() == 3
    with pytest.raises(SpanmillError, match="dt=day 1 would go from 4 valid rows to 1"):
        table.night(day(1, 1), output="another", **APPEND)


def test_a_whole_night_leaves_no_old_partition_under_dynamic_overwrite(table, spark):
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    try:
        table.night(day(1), day(2), partition_by="dt")
        table.night(day(2), day(3), partition_by="dt")
        assert table.ids() == day(2)["id"] + day(3)["id"]
        table.night(day(4), **APPEND)
        assert table.ids() == day(2)["id"] + day(3)["id"] + day(4)["id"]
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")


def test_properties_outlive_changes_of_columns(table, spark):
    table.night(day(1) | {"meta": [{"a": 1}] * 4}, partition_by="dt")
    spark.sql(f"alter table {table.name} set tblproperties ('team' = 'legal')")
    spark.sql(f"comment on table {table.name} is 'Ours'")
    if table.format == "delta":
        spark.sql(f"alter table {table.name} add constraint positive check (id > 0)")
    for number, columns in ((2, {"lang": ["et"] * 4, "meta": [{"b": "x", "a": 2}] * 4}), (3, {})):
        table.night(day(number) | columns)
        properties = dict(spark.sql(f"show tblproperties {table.name}").collect())
        assert (properties["team"], spark.catalog.getTable(table.name).description) == ("legal", "Ours")
        assert ("delta.constraints.positive" in properties) == (table.format == "delta")
        assert (table.ids(), table.partitioning()) == (day(number)["id"], ["dt"])
        row = spark.table(table.name).first().asDict(True)
        assert {name: row[name] for name in ("lang", "meta") if name in row} == {
            name: values[0] for name, values in columns.items()
        }


def test_partitioning_can_be_added_later(table, spark):
    table.night(day(1), day(2))
    table.night(day(1), day(2), partition_by="dt")
    assert table.partitioning() == ["dt"]
    table.night(day(2, 3), **APPEND)
    assert table.ids() == day(1)["id"] + day(2, 3)["id"]
    table.night(day(1), day(2), partition_by="dt", prefix="x_")
    table.night(day(1), day(2), partition_by="dt")

    # As an earlier release left it: in one file, and without the later columns.
    earlier = spark.table(table.name).drop("qa_source", "qa_sure", "qa_boxes").coalesce(1).localCheckpoint()
    spark.sql(f"drop table {table.name}")
    earlier.writeTo(table.name).using(table.format).create()
    table.night(day(2), day(3), output="another", **APPEND)
    assert table.ids() == day(1)["id"] + day(2)["id"] + day(3)["id"]


def test_a_name_with_a_space_is_a_column(table, spark):
    for number, settings in ((1, {}), (2, {}), (3, {"prefix": "x_"})):
        table.night(day(number) | {"Contract Name": ["lease"] * 4}, **settings)
        assert (table.ids(), spark.table(table.name).first()["Contract Name"]) == (day(number)["id"], "lease")


def test_what_the_catalog_would_refuse_is_found_before_inference(table, spark, tmp_path):
    table.night(day(1), **APPEND)
    refusals = [
        ({"ID": [1] * 4}, {}, "different letter case"),
        ({"id": list("abcd")}, APPEND, "where the table has bigint"),
    ]
    if table.format == "delta":
        refusals += [
            ({"Contract Name": ["lease"] * 4}, {}, "'Contract Name'.*columnMapping"),
            ({}, {"table": "nowhere.answers"}, "no namespace nowhere"),
        ]
    else:
        refusals += [({}, APPEND | {"partition_by": "id"}, "not partitioned by id")]
    for columns, settings, message in refusals:
        with pytest.raises(SpanmillError, match=message):
            table.night(day(2) | columns, output="fresh", **settings)
    assert not (tmp_path / "fresh/_spanmill/results").exists()
    assert table.ids() == day(1)["id"]


def test_someone_elses_table_is_left_alone_and_can_be_the_input(table, spark, tiny, tmp_path):
    spark.createDataFrame(together(day(1)).to_pandas()).writeTo(table.name).using(table.format).create()
    with pytest.raises(SpanmillError, match="holds rows that are not these answers"):
        table.night(day(2))
    assert answer_files(table.name, tmp_path / "out", model=tiny, table=table.name + "_answers")["rows"] == 4
    assert table.ids() == day(1)["id"]


def test_the_docs_example(spark, tmp_path):
    [example] = [each for each in shell_examples.examples() if shell_examples.NEED_CATALOG in each]
    catalog = {
        key.replace(".ice", ".lake"): value
        for key, value in spark.sparkContext.getConf().getAll()
        if ".ice" in key
    }
    jars = {"spark.driver.extraClassPath": f"{SERVICES}/jars/catalogs/*"}
    shell_examples.run(example, shell_examples.clone(tmp_path), catalog | jars)
    assert spark.table("ice.legal.answers").count() == 10
