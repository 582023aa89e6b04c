#!/usr/bin/env bash
# Installs what the S3 and catalog suites need into the given folder. It needs Maven.
set -euo pipefail
folder=$1
rm -rf "$folder"
"${PYTHON:-python3}" -m venv "$folder"
"$folder/bin/pip" install -q "moto[s3]==5.2.7" flask==3.1.3 flask-cors==6.1.0
"$folder/bin/pip" install -q --no-deps --target "$folder/spark" pyspark==4.1.4

jars() {
    for artifact in "${@:2}"; do
        mvn --quiet --batch-mode dependency:copy -Dartifact="$artifact" -DoutputDirectory="$folder/jars/$1"
    done
}
# The versions that PySpark 4.3.0's Hadoop was built with.
jars s3 org.apache.spark:spark-hadoop-cloud_2.13:4.3.0 org.apache.hadoop:hadoop-aws:3.5.0 \
    software.amazon.awssdk:bundle:2.35.4 software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.3.1
jars catalogs org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0 io.delta:delta-spark_4.1_2.13:4.4.1 \
    io.delta:delta-storage:4.4.1 io.delta:delta-kernel-api:4.4.1 io.delta:delta-kernel-defaults:4.4.1 \
    io.delta:delta-kernel-unitycatalog:4.4.1
