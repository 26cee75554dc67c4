# On call from behind NAT
#
# An alert fires, the agent looks at the host, asks before it changes anything, and checks again.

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
