# A team on call
#
# An alert fires, the agent looks at the host, and whoever is on call is woken with the diagnosis.
# If they do not answer in five minutes, the next person is woken, and then everyone.

settings:
  reactions_enabled: true

starters: [alerts]

connections:
  - name: web
    kind: ssh
    config:
      address: ${SSH_ADDRESS}
      port: ${SSH_PORT:-22}
      username: ${SSH_USERNAME}
      private_key: ${SSH_PRIVATE_KEY}
      host_key: ${SSH_HOST_KEY}
      safe_patterns:
        - uptime
        - free -h
        - df -h
        - df -h *
        - du -sh *
        - ls -l *
        - systemctl --failed
        - systemctl status * --no-pager
        - journalctl -u * -n * --no-pager

targets:
  - token_ref: alerts
    scheme: alertmanager
    secret: ${TARGET_ALERTS_SECRET}

rules:
  - name: Alerts
    target: alerts
    action: route
    profile_id: sysadmin
    session_key: "{payload.groupKey}"
    when_busy: reconsider

# Add your people here as `rota: [ann, bob]`, or on the page On call.
on_call:
  handover: 0 9 * * 1
  escalation:
    - after_seconds: 300
      to: next
    - after_seconds: 300
      to: everyone
