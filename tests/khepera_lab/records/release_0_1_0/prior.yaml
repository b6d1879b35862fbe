# In each state the allowed action of least cost is taken. Actions that are not listed come last,
# and ties break at random. A state may also give just the name of one action, except in a prior.
format: 1
states: 64
features: [stuck, object_near, stick_seen, stick_near, ball_held, stick_hit]
actions: [search, grasp, approach, push_stick, escape]
cost: seconds
policy:
  0: {search: 20.25066759840723}  # no feature
  2: {grasp: 19.140458483487077, search: 20.463353449016356}  # object_near
  4: {approach: 18.71962955346666, search: 20.94274803261909}  # stick_seen
  6: {grasp: 11.191473293801142, search: 18.933962591726132, approach: 19.13425480978874}  # object_near, stick_seen
  12: {search: 19.66861342403897, approach: 19.69580976059956, push_stick: 21.874028233811057}  # stick_seen, stick_near
  14: {search: 19.473476668402856, approach: 19.486270693822835, push_stick: 19.922697319032437, grasp: 22.186583322093608}  # object_near, stick_seen, stick_near
  16: {search: 8.626670171681036}  # ball_held
  18: {search: 9.014365865446468, grasp: 12.406308755718644}  # object_near, ball_held
  20: {approach: 3.8246812030984954, search: 8.482247900911867}  # stick_seen, ball_held
  22: {approach: 3.8667218341132137, grasp: 16.69857391712637}  # object_near, stick_seen, ball_held
  28: {push_stick: 2.2742825065714287, approach: 2.643219045873104, search: 3.1891850128911114}  # stick_seen, stick_near, ball_held
  30: {push_stick: 2.487835663849783, approach: 2.859522646308476, search: 7.9584369017582794, grasp: 21.83360261014391}  # object_near, stick_seen, stick_near, ball_held
