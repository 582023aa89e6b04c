#!/usr/bin/env bash
# Spark's GPU discovery script: the cards that this process may use, as JSON.
set -euo pipefail
cards=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=index --format=csv,noheader | paste -sd, -)}
cards=${cards// /}
echo "{\"name\": \"gpu\", \"addresses\": [${cards:+\"${cards//,/\", \"}\"}]}"
