# A forecast for each new file in incoming/, from a model that is retrained and kept only if better.
#   stgnn run scheduled --print > loop.yaml
# Put your history in incoming/, run `stgnn run loop.yaml` once, and then give it to cron:
#   */5 * * * *  stgnn run /srv/sensors/loop.yaml --skip train
#   2 3 * * *    stgnn run /srv/sensors/loop.yaml --only train
ingest:
  readings: incoming
  append: true
  # sensors: sensors.csv
  # timezone: Europe/Berlin

train:
  horizon: 12
  time_limit: 300
  every: 2016  # steps: a week of five-minute readings

register: sensors

forecast:
  out: forecast.csv
  archive: archive

monitor:
  archive: archive
