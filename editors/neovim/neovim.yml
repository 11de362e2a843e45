# The globals that selene may expect.
base: lua51
globals:
  vim:
    any: true
  assert:
    args:
      - type: any
      - type: any
        required: false
