-- The README links to the notebooks in nbs/; on the site they are pages beside it, without their numbers.
function Link(link)
  link.target = link.target:gsub("^nbs/%d+_(.*)%.ipynb", "%1.html")
  return link
end

function Image(image)
  image.src = image.src:gsub("^nbs/", "")
  image.attributes["fig-alt"] = pandoc.utils.stringify(image.caption) -- Quarto makes a caption of the alt text
  return image
end
