# The published protocol on PEMS-BAY: an hour in, an hour out, zeros left out of loss and scores.
# In a folder with pems-bay.h5 and adj_mx_bay.pkl:
#   stgnn run pems-bay
network: pems-bay/network
model: pems-bay/model

ingest:
  readings: pems-bay.h5
  edges: adj_mx_bay.pkl
  missing: 0

train:
  model: graph-wavenet
  preset: paper
  window: 12
  horizon: 12
  # 70/10/20 of the 52,116 rows. The cut is on the target's time, so no two periods share one.
  validation_from: 2017-05-07 17:05
  test_from: 2017-05-25 19:25
  time_limit: 86400  # the paper's epochs end it sooner, if they fit

backtest:
