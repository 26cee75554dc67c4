# Invoices by mail
#
# The agent reads the PDF in a mail, tells you the sum, and drafts an answer.

settings:
  reactions_enabled: true

connections:
  - name: mail
    kind: imap
    config:
      host: ${MAIL_HOST}
      port: ${MAIL_PORT:-993}
      security: ${MAIL_SECURITY:-tls}
      username: ${MAIL_USERNAME}
      password: ${MAIL_PASSWORD}
      smtp_host: ${MAIL_SMTP_HOST}
      smtp_port: ${MAIL_SMTP_PORT:-465}
      smtp_security: ${MAIL_SMTP_SECURITY:-tls}

rules:
  - name: Invoices
    event_type: mail.*
    condition: payload.attachments
    action: route
    task: If a file is an invoice, read it, notify me of its sum, and reply that it has arrived.
