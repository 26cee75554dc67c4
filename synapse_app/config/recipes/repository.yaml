# A repository with a weekly summary
#
# An issue and the comments that follow it within a minute make one reaction.

settings:
  reactions_enabled: true

starters: [code]

targets:
  - token_ref: forge
    scheme: github
    secret: ${TARGET_FORGE_SECRET}

rules:
  - name: Issues
    target: forge
    event_type: issue*
    action: route
    session_key: issue:{payload.issue.number}
    wait_seconds: 60

schedules:
  - name: Weekly summary
    cron: 0 9 * * 1
    task: Look up the last seven days with search_history, and notify me with a summary.
