# The published protocol on PEMS08: an hour in, an hour out, zeros left out of loss and scores.
# In a folder with PEMS08.npz and PEMS08.csv:
#   stgnn run pems08
network: pems08/network
model: pems08/model

ingest:
  readings: PEMS08.npz
  edges: PEMS08.csv
  undirected: true
  start: 2016-07-01 00:00
  step: 5min
  channel: [flow, occupancy, speed]
  target: flow
  missing: 0

train:
  model: graph-wavenet
  preset: paper
  window: 12
  horizon: 12
  # 60/20/20 of the 17,856 rows. The cut is on the target's time, so no two periods share one.
  validation_from: 2016-08-07 04:50
  test_from: 2016-08-19 14:25
  time_limit: 86400  # the paper's epochs end it sooner, if they fit

backtest:
