#!/usr/bin/env bash
# Spark's GPU discovery script: the GPUs that this process may use, as JSON.
set -euo pipefail
gpus=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=index --format=csv,noheader | paste -sd, -)}
gpus=${gpus// /}
echo "{\"name\": \"gpu\", \"addresses\": [${gpus:+\"${gpus//,/\", \"}\"}]}"
