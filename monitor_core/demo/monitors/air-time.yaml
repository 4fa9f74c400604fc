# How many minutes will a flight be in the air?
name: air-time
task: regression
source: {url: "duckdb:///../warehouse.duckdb", table: air_time}
columns:
  timestamp: departs
  prediction: predicted_air_time
  label: air_time
timezone: America/New_York
policies:
  - {name: error, metric: mae, warning: 15}
