# Every stage, on a year of hourly footfall in Auckland (Heart of the City Auckland, CC BY 4.0).
#   stgnn run demo
network: demo/network
model: demo/model

ingest:
  readings: sample:readings.csv
  sensors: sample:sensors.csv
  target: people

train:
  country: NZ-AUK
  test_from: 2024-11-01
  time_limit: 60

backtest:
  out: demo/backtest.parquet

register: footfall

forecast:
  out: demo/forecast.csv

batch:
  out: demo/december
  from: 2024-12-01
  every: 24

report:
  out: demo/report.html
