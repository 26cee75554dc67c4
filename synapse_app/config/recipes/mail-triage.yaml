# Mail triage with a morning digest
#
# Out-of-office replies cost nothing, and the dispatcher reads the rest.

settings:
  reactions_enabled: true

# This one also adds the schedule "Morning digest".
starters: [mail]

connections:
  - name: mail
    kind: imap
    config:
      host: ${MAIL_HOST}
      port: ${MAIL_PORT:-993}
      security: ${MAIL_SECURITY:-tls}
      username: ${MAIL_USERNAME}
      password: ${MAIL_PASSWORD}

rules:
  - name: Out of office
    event_type: mail.*
    condition: payload.is_auto_reply
    action: ignore
