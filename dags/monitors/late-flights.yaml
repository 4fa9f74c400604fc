# An example for docker-compose.yml, which loads this table and defines both connections. Replace it with your own.
name: late-flights
task: binary
source: {connection: warehouse, table: late_flights}
columns:
  timestamp: departs
  model: model
  score: score
  label: late
threshold: 0.3
timezone: America/New_York
notify:
  - {email: [ml-oncall@example.com], connection: mail}
