# The published protocol on METR-LA: an hour in, an hour out, zeros left out of loss and scores.
# In a folder with metr-la.h5 and adj_mx.pkl:
#   stgnn run metr-la
network: metr-la/network
model: metr-la/model

ingest:
  readings: metr-la.h5
  edges: adj_mx.pkl
  missing: 0

train:
  model: graph-wavenet
  preset: paper
  window: 12
  horizon: 12
  # 70/10/20 of the 34,272 rows. The cut is on the target's time, so no two periods share one.
  validation_from: 2012-05-23 07:10
  test_from: 2012-06-04 04:50
  time_limit: 86400  # the paper's epochs end it sooner, if they fit

backtest:
