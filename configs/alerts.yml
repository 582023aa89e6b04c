# Example Prometheus rules for a nightly run.
groups:
  - name: spanmill
    rules:
      - alert: SpanmillRunFailed
        expr: spanmill_run_success == 0
        labels: {severity: critical}
        annotations: {summary: "The last run published nothing"}
      - alert: SpanmillTableStale
        # Also catches a run that was killed, and so left no metrics.
        expr: time() - spanmill_last_success_timestamp_seconds > 26 * 3600
        labels: {severity: critical}
        annotations: {summary: "No table has been published for over a day"}
      - alert: SpanmillRowsFailing
        expr: spanmill_error_rate > 0.001
        labels: {severity: warning}
        annotations: {summary: "Over 0.1% of rows failed; see qa_note"}
      - alert: SpanmillLlmFailing
        expr: spanmill_llm{count="failed"} > 0
        labels: {severity: warning}
        annotations: {summary: "The LLM failed for some rows, which keep the model's own answer; see qa_note"}
      - alert: SpanmillShrinkRefused
        expr: spanmill_shrink_refused == 1
        labels: {severity: critical}
        annotations: {summary: "The last run would have lost too many rows, so the old table stands; check its input"}
      - alert: SpanmillTableShrank
        # A loss that was too small to refuse, or that --allow-shrink let through.
        expr: spanmill_table_valid_rows < 0.8 * max_over_time(spanmill_table_valid_rows[3d])
        labels: {severity: warning}
        annotations: {summary: "The table has lost over a fifth of its valid rows"}
      - alert: SpanmillShareFell
        expr: spanmill_share_fell == 1
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.share }} share of {{ $labels.question }} fell; see falls in run.json, and changes/"}
      - alert: SpanmillInputInvalid
        expr: spanmill_invalid_share > 0.05
        labels: {severity: warning}
        annotations: {summary: "Over 5% of input rows are invalid"}
      - alert: SpanmillFellBack
        expr: spanmill_fallbacks > 0
        labels: {severity: warning}
        annotations: {summary: "A worker gave up its GPU or a backend; see stats/"}
      - alert: SpanmillGpuHot
        expr: spanmill_gpu_temperature_celsius > 85
        labels: {severity: warning}
        annotations: {summary: "A GPU ran above 85 °C"}
