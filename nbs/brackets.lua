-- Chromium does not enlarge a \Big) that carries an exponent, so such a pair becomes \left( and \right).
function Math(formula)
  formula.text = formula.text:gsub("\\[Bb]igg?l?(%b())%^", function(group)
    local inside = group:match("^%((.*)\\[Bb]igg?r?%)$")
    if inside and not inside:find("\\\\") and not inside:find("&") then
      return "\\left(" .. inside .. "\\right)^"
    end
  end)
  return formula
end
