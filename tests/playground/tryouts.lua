-- Handlers that use each thing that the playground draws. They come before thread_reply.lua.
local bus, slack = require("bus"), require("slack")

local function on(word, handle)
  bus.on("slack.mention", { match = "^" .. word }, function(event)
    handle(event)
    return bus.STOP
  end)
end

local function mrkdwn(text)
  return { type = "mrkdwn", text = text }
end

local function plain(text)
  return { type = "plain_text", text = text }
end

on("echo", function(event)
  slack.reply(event, event.text)
end)

on("layout", function(event)
  local regions = { { text = plain("Europe"), value = "eu" }, { text = plain("Asia"), value = "ap" } }
  slack.reply(event, "A notification", { blocks = {
    { type = "header", text = plain("Release 42 :rocket:") },
    {
      type = "section",
      text = mrkdwn("*Ready* for _review_: <https://example.com/42|the diff>, `make ship`\n> ~no~ rollback"),
      fields = { mrkdwn("*Service*\ncheckout"), mrkdwn("*Owner*\npayments") },
    },
    { type = "divider" },
    { type = "image", image_url = "https://example.com/graph.png", alt_text = "Error rate" },
    { type = "actions", elements = {
      { type = "button", text = plain("Ship"), action_id = "ship", value = "42", style = "primary" },
      { type = "static_select", placeholder = plain("Region"), action_id = "region", options = regions },
    } },
    { type = "context", elements = { mrkdwn("Built in 3 minutes") } },
  } })
  local attachment = { color = "danger", title = "Disk full", text = "On *db1*", footer = "Nagios" }
  slack.call("chat.postMessage", { channel = event.channel, thread_ts = event.ts, attachments = { attachment } })
end)

bus.on("slack.action", { ["action.id"] = { "ship", "region" } }, function(event)
  slack.reply(event, ("%s chose %s %s"):format(slack.user(event.user).name, event.action.id, event.action.value))
end)

slack.command("/bot restart", function(event)
  local approved = slack.confirm(event, "Restart the API?", { approvers = { "S0ONCALL" } })
  slack.reply(event, approved and "Restarting." or "Left alone.")
end)

slack.command("/bot scale", function(event)
  local values = slack.form(event, { title = "Scale up", fields = {
    { name = "why", label = "Why", type = "text" },
    { name = "pods", label = "Pods", type = "number", default = 3 },
    { name = "region", label = "Region", type = "select", options = { "eu", "us" } },
    { name = "owner", label = "Owner", type = "user" },
    { name = "day", label = "Day", type = "date", optional = true },
    { name = "page", label = "Page them", type = "boolean" },
  } })
  local said = { values.why, values.pods, values.region, values.owner, values.day, tostring(values.page) }
  slack.reply(event, table.concat(said, ", "))
end)

on("read", function(event)
  slack.upload(event, { filename = "copy.html", content = (slack.read_file(event.files[1])) })
end)

slack.command("/bot fail", function(event)
  slack.reply(event, event.nothing.here)
end)

on("chart", function(event)
  slack.chart(event, { title = "Queue length", series = { { points = { { 1700000000, 3 }, { 1700000060, 40 } } } } })
end)

on("garbage", function(event)
  local blocks = {
    { type = "rich_text", elements = { { type = "rich_text_section", elements = {
      { type = "link", url = "javascript:alert(1)", text = "a script" },
    } }, { type = "rich_text_list", indent = "deep", elements = 7 } } },
    { type = "section", text = "no object", fields = true, accessory = { type = "static_select", options = 3 } },
    { type = "actions", elements = { { type = "button", text = plain("Go"), url = "data:text/html,x" }, {} } },
    { type = "table", rows = { 1, { 2 } }, column_settings = "x" },
    { type = "video", title = plain("A talk") },
    { type = "input", element = { type = "image" } },
  }
  slack.call("chat.postMessage", { channel = event.channel, blocks = blocks, attachments = { { color = '"><b>' } } })
end)

bus.on("slack.reaction", { reaction = "ticket" }, function(event)
  slack.reply(event, event.added and "Filed." or "Withdrawn.")
  slack.react(event, "eyes")
end)

bus.on("slack.edit", function(event)
  slack.reply(event, ("Changed from %s to %s"):format(event.previous_text, event.text))
end)

bus.on("slack.delete", function(event)
  slack.post(event.channel, "Deleted: " .. event.text)
end)

bus.on("built", function(event)
  slack.post("U0STRANGER", "Your build is done.")
  slack.post(event.data.channel, "The build of **api** is green.")
end)

slack.command("/bot whisper", { description = "Answer privately" }, function(event, args)
  slack.whisper(event, "Psst: " .. table.concat(args, " "))
end)
