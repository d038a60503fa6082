-- Compares sentences by the words that carry their meaning.
local keywords = {}

local STEM = 5 -- letters that are compared, so that most endings do not matter
local FIRST_UNSPACED = 0x0E00 -- from Thai on, most scripts have no spaces; there, two characters count as a word

--- The set of the words in a list with spaces between them.
function keywords.set(list)
  local set = {}
  for word in list:gmatch("%S+") do
    set[word] = true
  end
  return set
end

-- English only. In another language such words count, which makes two sentences look a little more alike.
local EMPTY = keywords.set([[
  a about after again all also an and any are as at be because been being but by can cause caused causes causing could
  did do does due for from had has have i if in incident into is issue it its just likely ll may maybe might my no not
  now of on or our out perhaps possible possibly probably problem re root ruled s should so suspect suspected t than
  that the their them then theory there they this to ve was we were what when which will with would you your
]])

local function stem_of(word)
  return word:gsub("(...)ing$", "%1"):gsub("(...)ed$", "%1"):gsub("e?s?$", ""):gsub("(.)%1$", "%1"):sub(1, STEM)
end

local function add_foreign(set, word)
  local letters, previous = {}, nil
  local function end_word()
    if #letters > 2 then
      set[table.concat(letters, "", 1, math.min(#letters, STEM))] = true
    end
    letters = {}
  end
  for _, code in utf8.codes(word) do
    local is_mark = code >= 0x2000 and code <= 0x303F or code >= 0xFE00 and code <= 0xFF20 or code >= 0x1F000
    if code < FIRST_UNSPACED or code >= 0x1E00 and code < 0x2000 then
      local is_capital = code >= 0xC0 and code <= 0xDE -- Latin
        or code >= 0x391 and code <= 0x3A9 -- Greek
        or code >= 0x410 and code <= 0x42F -- Cyrillic
      letters[#letters + 1], previous = utf8.char(is_capital and code + 32 or code), nil
    else
      end_word()
      if previous and not is_mark then
        set[utf8.char(previous, code)] = true
      end
      previous = not is_mark and code or nil
    end
  end
  end_word()
end

--- The set of a text's words, without case, endings and those that say nothing by themselves.
function keywords.of(said)
  local set = {}
  for word in said:lower():gmatch("[%w\128-\255]+") do
    if word:find("[\128-\255]") then
      add_foreign(set, word)
    elseif not EMPTY[word] then
      set[word:find("%d") and word or stem_of(word)] = true
    end
  end
  return set
end

local of_claims = setmetatable({}, { __mode = "k" })

--- The same for a claim, which is compared many times.
function keywords.of_claim(claim)
  of_claims[claim] = of_claims[claim] or keywords.of(claim.text)
  return of_claims[claim]
end

--- How many of the words in `set` are in `other`, as a share from 0 to 1 and as a count.
function keywords.share(set, other)
  local shared, all = 0, 0
  for word in pairs(set) do
    shared, all = shared + (other[word] and 1 or 0), all + 1
  end
  return shared / math.max(all, 1), shared
end

--- How much of the shorter of two claims is in the other, from 0 to 1.
function keywords.likeness(claim, other)
  local these, those = keywords.of_claim(claim), keywords.of_claim(other)
  return math.max((keywords.share(these, those)), (keywords.share(those, these)))
end

return keywords
