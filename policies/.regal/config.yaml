rules:
  idiomatic:
    # One flat folder is quicker to read than a folder for each package.
    directory-package-mismatch:
      level: ignore
  imports:
    # A team may have no rules of its own.
    unresolved-reference:
      level: error
      except-paths: [data.mqgate.custom.deny]
  performance:
    with-outside-test-context:
      ignore:
        files: [ask_test.rego]
  style:
    external-reference:
      ignore:
        files: [ask_test.rego]
    # A surface's verdict is one ordered list of cases.
    rule-length:
      level: error
      max-rule-length: 40
