# The embedded server's tuning: hand out tasks and fire timers promptly. Nothing depends on it but speed.
history.transferProcessorMaxPollRPS:
  - value: 1000
history.timerProcessorMaxPollRPS:
  - value: 1000
history.timerProcessorMaxTimeShift:
  - value: 5ms
history.transferProcessorUpdateAckInterval:
  - value: 1s
system.enableActivityEagerExecution:
  - value: true
