-- The README links to the notebooks in nbs/; on the site they are pages beside it, without their numbers.
function Link(link)
  link.target = link.target:gsub("^nbs/%d+_(.*)%.ipynb", "%1.html")
  return link
end

function Image(image)
  image.src = image.src:gsub("^nbs/", "")
  return image
end
