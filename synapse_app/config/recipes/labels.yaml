# Label new issues
#
# The agent labels each new issue without asking, and asks before it comments.

settings:
  reactions_enabled: true

connections:
  - name: gitea
    kind: http
    config:
      url: ${GITEA_URL}/api/v1
      headers:
        Authorization: token ${GITEA_TOKEN}
      safe_requests:
        - POST /repos/*/*/issues/*/labels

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
    task: Give a new issue one of the repository's labels. If it names no version, ask for one.

# The agent may send an issue's words back to the forge.
shares:
  - source: target:forge
    audience: connection:gitea
