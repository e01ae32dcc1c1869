paths:
  .github/workflows/*.yml:
    ignore:
      # GitHub documents these two, and actionlint 1.7.12 is older than they are.
      - 'property "workflow_(repository|sha)" is not defined in object type \{check_run_id'
