# After `make demo`: driftline run examples/custom-function.yaml --as-of 2013-12-01
name: late-flights-top
task: binary
source: {url: "duckdb:///../driftline-demo/warehouse.duckdb", table: late_flights}
columns: {timestamp: departs, model: model, score: score, label: late}
threshold: 0.3
timezone: America/New_York
custom_metrics:
  - name: top_decile_auc
    function: my_metrics:top_auc
    params: {share: 0.1, label: late}
    needs_scores: true
