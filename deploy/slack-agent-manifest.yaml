# slack-manifest.yaml, with the app declared an agent: threads show Slack's own status and stop button.
# Guests cannot use such an app.
# Paste this at https://api.slack.com/apps > Create New App > From a manifest.
# It uses Socket Mode, which needs no public URL; docs/guides/slack-setup.md shows the changes for HTTP.
display_information:
  name: moonbus
  description: Answers questions and keeps track of incidents.

features:
  agent_view:
    agent_description: Answers questions and keeps track of incidents.
  bot_user:
    display_name: moonbus
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /bot
      description: Run one of the bot's commands
      usage_hint: help
      should_escape: true  # people and channels arrive as ids

oauth_config:
  scopes:
    bot:
      - app_mentions:read  # slack.mention
      - assistant:write    # the status; moonbus sets it when its token has this scope
      - channels:history   # messages, slack.thread and slack.history in public channels that the bot is in
      - groups:history     # the same in private channels
      - im:history         # the same in direct messages
      - mpim:history       # the same in group messages
      - channels:read      # the names of public channels, and links to their messages
      - groups:read        # slack.channel, and so public facts, in private channels
      - im:read            # the same in direct messages
      - mpim:read          # the same in group messages
      - channels:manage    # an incident's own channel: making it and inviting people
      - groups:write       # the same for an incident in a private channel
      - chat:write         # slack.reply, post, update, whisper and confirm
      - commands           # slack.command
      - files:read         # the files that people share, for the agent and slack.read_file
      - files:write        # slack.upload
      - reactions:read     # slack.reaction
      - reactions:write    # slack.react
      - usergroups:read    # slack.in_group, and groups as approvers
      - users:read         # slack.user, and names in place of ids

settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - agent_session_stopped
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - reaction_added
      - reaction_removed
