# Will a flight be early, on time or late?
name: arrival-band
task: multiclass
source: {url: "duckdb:///../warehouse.duckdb", table: arrival_band}
columns:
  timestamp: departs
  score: {early: p_early, on_time: p_on_time, late: p_late}
  label: band
timezone: America/New_York
