// Lays out a document given as JSON. All text arrives as strings, so none of it is ever markup.
#let doc = json(bytes(sys.inputs.document))
#let ink = rgb("#1c2430")
#let quiet = rgb("#566070")
#let accent = rgb("#005a8f")
#let hairline = 0.5pt + rgb("#c9ced6")
#let sans = "DejaVu Sans"

#set document(title: doc.title, date: none)
#set text(font: ("Libertinus Serif", sans), size: 10.5pt, fill: ink, hyphenate: false, ligatures: false)
#set par(leading: 0.55em, spacing: 0.75em)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 18mm, bottom: 20mm),
  footer: context text(font: sans, size: 7pt, fill: quiet)[
    #doc.footer #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#show heading: set text(font: sans, weight: "bold")
#show heading.where(level: 1): it => block(below: 0.9em, text(size: 13pt, fill: accent, it.body))
#show heading.where(level: 2): it => block(above: 1.5em, below: 0.7em, sticky: true, text(size: 9pt, it.body))

// A long run of characters with no space may break anywhere, and is never cut off at the margin.
#show regex("[^\s]{45,}"): it => it.text.clusters().map(box).join()

#let draw-table(it) = {
  let count = it.rows.at(0).len()
  set text(font: sans, size: it.size * 1pt)
  let with-columns(columns) = table(
    columns: columns,
    align: (x, _) => if x < it.left { left } else { right },
    inset: (x: it.size * if it.stretch == none { 0.3pt } else { 0.7pt }, y: it.size * 0.42pt),
    stroke: (_, y) => (bottom: hairline),
    fill: (x, y) => {
      let row = y - int(it.header != none)
      let shade = if it.shades != none and row >= 0 { it.shades.at(row).at(x) } else { 0 }
      if shade != 0 { rgb(if shade > 0 { "#56B4E9" } else { "#F0874B" }).lighten((1 - calc.abs(shade)) * 100%) }
      else if row in it.marked { rgb("#eaf2f8") }
    },
    ..if it.header != none { (table.header(..it.header.map(cell => text(fill: quiet, cell))),) },
    ..it.rows.flatten(),
  )
  // A column that takes the spare width gets none when the others fill the page, and its text runs into theirs.
  context if it.stretch != none and measure(with-columns(count)).width > 170mm { with-columns(count) }
  else { with-columns(range(count).map(i => if it.stretch == none or it.stretch == i { 1fr } else { auto })) }
}

#let draw(it) = {
  if it.kind == "Heading" { heading(level: 2, it.text) }
  else if it.kind == "Paragraph" { par(it.text) }
  else if it.kind == "Note" { par(text(size: 9pt, fill: quiet, it.text)) }
  else if it.kind == "Verdict" {
    block(width: 100%, above: 1em, below: 1em, inset: (left: 9pt, y: 2pt), stroke: (left: 2pt + accent), {
      if it.question != "" { block(sticky: true, below: 0.7em, text(font: sans, size: 9pt, weight: "bold", it.question)) }
      for line in it.sentences { par(line) }
    })
  } else if it.kind == "KeyFigures" {
    block(above: 1.2em, below: 1.2em, grid(
      columns: it.items.map(_ => 1fr), column-gutter: 4pt,
      ..it.items.map(((label, value)) => block(width: 100%, inset: 6pt, fill: rgb("#f2f4f7"), text(font: sans, stack(
        spacing: 5pt,
        text(size: 6.5pt, fill: quiet, label),
        box(height: 9pt, align(bottom, text(size: if value.len() > 10 { 7.5pt } else { 10.5pt }, weight: "bold", value))),
      )))),
    ))
  } else if it.kind == "Figure" { block(image(bytes(it.svg), format: "svg", width: 100%, alt: it.alt)) }
  else if it.kind == "Table" { draw-table(it) }
  else if it.kind == "Code" {
    block(width: 100%, inset: 7pt, fill: rgb("#f2f4f7"), text(font: "DejaVu Sans Mono", size: 8pt, it.sentences.join(linebreak())))
  } else if it.kind == "SideBySide" {
    grid(columns: it.sides.map(_ => 1fr), column-gutter: 16pt, ..it.sides.map(side => side.map(draw).join()))
  }
}

#text(font: sans, size: 17pt, weight: "bold", doc.title)
#block(above: 0.9em, below: 1.6em, text(fill: quiet, doc.subtitle))
#for (number, section) in doc.sections.enumerate() {
  let body = heading(level: 1, section.title) + section.blocks.map(draw).join()
  let together = context block(above: 2.6em, width: 100%, breakable: measure(body, width: 170mm).height > 255mm, body)
  // The first page stands alone. If its section runs over, the next one follows on.
  if number == 0 { body }
  else { context if number == 1 and here().page() == 1 { pagebreak(); body } else { together } }
}
#for section in doc.sections { section.appendix.map(draw).join() }
