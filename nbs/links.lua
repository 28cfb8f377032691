-- Links each public name in backticks to its entry in the reference. Nothing else is ever linked.
-- tools/reference_pages.py writes names.json.

local function read_names()
  local file = assert(io.open(quarto.project.directory .. "/names.json"))
  local names = quarto.json.decode(file:read("a"))
  file:close()
  return names
end

local function code_of(document)
  local parts = {}
  local function keep(code) table.insert(parts, code.text) end
  document:walk({ Code = keep, CodeBlock = keep })
  return "\n" .. table.concat(parts, "\n") .. "\n"
end

-- `load` may be ssnc.load, or a helper of the page's own. An ambiguous name is linked only where it must be ours.
local function is_meant(entry, page, code)
  if entry.home == page then return true end
  local is_redefined = code:find("\ndef " .. entry.name .. "(", 1, true) or code:find("\nclass " .. entry.name .. "[(:]")
  if is_redefined then return false end
  return not entry.ambiguous or code:find("ssnc%." .. entry.name .. "[^%w_]") ~= nil
end

function Pandoc(document)
  local page = pandoc.path.filename(quarto.doc.output_file)
  local code = code_of(document)
  local targets = {}
  for _, entry in ipairs(read_names()) do
    targets[entry.written] = entry.href
    targets["ssnc." .. entry.name] = entry.href
    if is_meant(entry, page, code) then targets[entry.name] = entry.href end
  end

  local function leave(element) return element, false end
  document.blocks = document.blocks:walk({
    traverse = "topdown",
    Link = leave,
    Header = leave,
    Code = function(element)
      local target = targets[element.text:gsub("%(%)$", "")]
      if target then return pandoc.Link(element, target, "", { class = "name" }), false end
    end,
  })
  return document
end
