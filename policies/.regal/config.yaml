rules:
  idiomatic:
    # One flat folder is quicker to read than a folder for each package.
    directory-package-mismatch:
      level: ignore
  style:
    # A surface's verdict is one ordered list of cases.
    rule-length:
      level: error
      max-rule-length: 40
