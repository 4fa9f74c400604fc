# Will a flight arrive 15 minutes late or more? Two models score each one.
name: late-flights
task: binary
source: {url: "duckdb:///../warehouse.duckdb", table: late_flights}
columns:
  timestamp: departs
  model: model
  score: score
  label: late
threshold: 0.3
timezone: America/New_York
segments: [origin]
