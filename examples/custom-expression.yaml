# After `make demo`: driftline run examples/custom-expression.yaml --as-of 2013-12-01
name: air-time-spread
task: regression
source: {url: "duckdb:///../driftline-demo/warehouse.duckdb", table: air_time}
columns: {timestamp: departs, prediction: predicted_air_time, label: air_time}
timezone: America/New_York
custom_metrics:
  - name: error_spread
    expression: rmse / mae
    lower_is_better: true
    description: Rises when a few large errors make up more of the total
policies:
  - {name: spread, metric: error_spread, compare: relative, warning: 0.25}
