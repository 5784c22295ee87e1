"use strict";
// Users' words reach the page only as textContent, and Plotly only as the escaped `labels`.
const settings = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };
for (const element of document.querySelectorAll(".chart")) {
  const figure = JSON.parse(element.nextElementSibling.textContent);
  Plotly.newPlot(element, figure.data, figure.layout, settings);
}

const map = document.getElementById("map");
const search = document.getElementById("search");
const found = document.getElementById("found");
const listed = document.getElementById("listed");
// word_map.py makes this. A row is an index into `data.words`, and the first rows are on the map.
const data = JSON.parse(document.getElementById("map-data").textContent);
const rows = data.x.map((_, row) => row);
const isMapped = (row) => row < rows.length;
const colourOf = (row) => data.colours[data.groups[row]] ?? "#d0d5dd";
const folded = (word) => word.normalize("NFC").toLowerCase();

// Return the Plotly trace of some rows.
function dots(chosen, size, opacity) {
  const pick = (values) => chosen.map((row) => values[row]);
  return {
    x: pick(data.x), y: pick(data.y), text: pick(data.labels), customdata: chosen,
    mode: "markers", hoverinfo: "text", marker: { color: chosen.map(colourOf), size, opacity },
  };
}

// Label words in order of importance, leaving out any that would cover an earlier one.
function spacedLabels(candidates) {
  const scale = (values, pixels, range) => pixels / (range ? range[1] - range[0] : Math.max(...values) - Math.min(...values) || 1);
  const across = scale(data.x, map.clientWidth * 0.85, map.layout?.xaxis.range);
  const down = scale(data.y, map.clientHeight * 0.85, map.layout?.yaxis.range);
  const within = (value, range) => !range || (range[0] < value && value < range[1]);
  const placed = [];
  for (const row of candidates) {
    const covers = (other) =>
      Math.abs(data.x[row] - data.x[other]) * across < 4 * (data.words[row].length + data.words[other].length) + 10 &&
      Math.abs(data.y[row] - data.y[other]) * down < 20;
    const visible = within(data.x[row], map.layout?.xaxis.range) && within(data.y[row], map.layout?.yaxis.range);
    if (visible && placed.length < 130 && !placed.some(covers)) placed.push(row);
  }
  return { ...dots(placed), mode: "text", textposition: "top center", hoverinfo: "skip", textfont: { size: 12, color: "#101828" } };
}

let highlighted = [];
// Draw the map with some rows highlighted. Of a word and its neighbours, the word is the largest.
function draw(chosen = highlighted) {
  highlighted = chosen;
  const sizes = chosen.length > 11 ? 7 : chosen.map((_, index) => (index === 0 ? 16 : 10));
  const traces = [dots(rows, 5, chosen.length ? 0.12 : 0.5), dots(chosen, sizes, 0.9), spacedLabels(chosen.length ? chosen : rows)];
  return Plotly.react(map, traces, data.layout, settings);
}

// Fill the list beside the map with a button for each entry.
function list(note, entries) {
  found.textContent = note;
  listed.replaceChildren(...entries.map(({ colour, text, figure, action }) => {
    const item = document.createElement("li");
    const button = document.createElement("button");
    const dot = document.createElement("i");
    const name = document.createElement("span");
    const number = document.createElement("small");
    dot.style.background = colour;
    name.textContent = text;
    number.textContent = figure;
    button.disabled = !action;
    button.onclick = action;
    button.append(dot, name, number);
    item.append(button);
    return item;
  }));
}

function wordEntry(row, figure) {
  const action = isMapped(row) ? () => { search.value = data.words[row]; showWord(row); } : null;
  return { colour: colourOf(row), text: data.words[row], figure, action };
}

function showWord(row) {
  const near = data.neighbours[row];
  list(`Seen ${data.counts[row].toLocaleString("en")} times. Nearest:`, near.map((other, index) => wordEntry(other, data.cosines[row][index].toFixed(2))));
  draw([row, ...near.filter(isMapped)]);
}

function showGroups() {
  const entries = data.group_words.map((words, group) => {
    const members = rows.filter((row) => data.groups[row] === group);
    const action = () => draw(highlighted[0] === members[0] ? [] : members);
    return { colour: data.colours[group], text: words.join(", "), figure: members.length, action };
  });
  list("Or pick a group or a point. Drag to zoom.", entries.filter((entry) => entry.figure));
  return draw([]);
}

search.oninput = () => {
  const typed = search.value.trim();
  if (!typed) return showGroups();
  const matches = rows.filter((row) => folded(data.words[row]).startsWith(folded(typed)));
  const exact = matches.find((row) => data.words[row] === typed) ?? matches.find((row) => folded(data.words[row]) === folded(typed));
  if (exact !== undefined) return showWord(exact);
  list(matches.length ? "Matching words:" : "No word on the map matches.", matches.slice(0, 20).map((row) => wordEntry(row, "")));
  draw(matches.slice(0, 20));
};

showGroups().then(() => {
  map.on("plotly_click", (event) => wordEntry(event.points[0].customdata).action());
  map.on("plotly_relayout", () => draw());
});
