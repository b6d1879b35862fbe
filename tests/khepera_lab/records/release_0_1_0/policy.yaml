# In each state the allowed action of least cost is taken. Actions that are not listed come last,
# and ties break at random. A state may also give just the name of one action, except in a prior.
format: 1
states: 64
features: [stuck, object_near, stick_seen, stick_near, ball_held, stick_hit]
actions: [search, grasp, approach, push_stick, escape]
cost: seconds
policy:
  0: {search: 38.40414346482363}  # no feature
  2: {search: 38.6169020849993, grasp: 39.61575387147702}  # object_near
  4: {approach: 32.06305235931047, search: 39.08710116191084}  # stick_seen
  6: {grasp: 8.512963428211915, approach: 32.3806771497791}  # object_near, stick_seen
  12: {search: 38.892306524304416, approach: 38.91111340914988, push_stick: 40.35851119927972}  # stick_seen, stick_near
  14: {search: 38.76730952713504, approach: 38.78132150709222, push_stick: 39.01994488838375, grasp: 39.81602307040092}  # object_near, stick_seen, stick_near
  16: {search: 6.494460991855654}  # ball_held
  20: {approach: 3.577832665410697}  # stick_seen, ball_held
  28: {push_stick: 2.1790340740000147}  # stick_seen, stick_near, ball_held
