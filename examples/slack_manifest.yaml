# The Slack app for slack_bot.py. docs/how-to/slack.md says what each scope is for.
display_information:
  name: Factfold
  description: Remembers what you tell it. /memory shows what it knows, and /forget removes it.
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Factfold
  slash_commands:
    - command: /memory
      description: See or export what I know about you
      usage_hint: "[export]"
      should_escape: false
    - command: /remember
      description: Tell me a fact about you
      usage_hint: I live in Lisbon
      should_escape: false
    - command: /forget
      description: Make me forget
      usage_hint: KEY [VALUE] | everything | opt out | opt in
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - users:read
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - channel_deleted
      - group_deleted
      - message.channels
      - message.groups
      - message.im
      - message.mpim
