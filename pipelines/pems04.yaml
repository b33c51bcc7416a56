# The published protocol on PEMS04: an hour in, an hour out, zeros left out of loss and scores.
# In a folder with PEMS04.npz and PEMS04.csv:
#   stgnn run pems04
network: pems04/network
model: pems04/model

ingest:
  readings: PEMS04.npz
  edges: PEMS04.csv
  undirected: true
  start: 2018-01-01 00:00
  step: 5min
  channel: [flow, occupancy, speed]
  target: flow
  missing: 0

train:
  model: graph-wavenet
  preset: paper
  window: 12
  horizon: 12
  # 60/20/20 of the 16,992 rows. The cut is on the target's time, so no two periods share one.
  validation_from: 2018-02-05 09:35
  test_from: 2018-02-17 04:50
  time_limit: 86400  # the paper's epochs end it sooner, if they fit

backtest:
