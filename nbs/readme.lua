-- The README links to the notebooks in nbs/; on the site they are pages beside it.
function Link(link)
  link.target = link.target:gsub("^nbs/(.*)%.ipynb", "%1.html")
  return link
end
