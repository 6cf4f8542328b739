// The page reads and prints without this. Text from a run is only ever set as text.
"use strict";

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function addTable(parent, header, rows) {
  if (rows.length === 0) return;
  const table = add(parent, "table");
  const top = add(add(table, "thead"), "tr", "", "plain");
  for (const name of header) add(top, "th", name);
  const body = add(table, "tbody");
  for (const { tone, cells } of rows) {
    const row = add(body, "tr", "", tone);
    cells.forEach((cell, column) => (add(row, "td", cell).dataset.name = header[column]));
  }
}

function cellOf(line, node) {
  return (line.all ? line.all.split("|")[node] : line.some?.[node]) ?? "";
}

function figureRows(data, node) {
  const rows = [];
  for (const line of data.figures) {
    const [value, ...part] = cellOf(line, node).split("@");
    if (value === "") continue;
    let ratio = line.higher ? value / line.fleet : line.fleet / value;
    if (!(value > 0)) ratio = 0;
    const change = line.fleet > 0 ? `${ratio < 1 ? "" : "+"}${(100 * (ratio - 1)).toFixed(1)}%` : "";
    const tone = ratio < 0.95 ? "doubt" : "plain";
    rows.push({ ratio, tone, cells: [line.title, value, line.fleet, change, part.join("@")] });
  }
  return rows.sort((a, b) => a.ratio - b.ratio);
}

function readingRows(data, node) {
  const rows = [];
  for (const line of data.described[node] === "1" ? data.readings : []) {
    const own = cellOf(line, node);
    if (own === "" && !line.is_shared) continue;
    const tone = own !== "" && line.is_shared ? "doubt" : "plain";
    rows.push({ tone, cells: [line.title, own || line.fleet, line.fleet] });
  }
  return rows;
}

function show(data, name) {
  const found = document.getElementById("found");
  found.replaceChildren();
  const wanted = name.trim().toLowerCase();
  if (wanted === "") return;
  let node = data.nodes.indexOf(name);
  if (node < 0) node = data.nodes.findIndex((other) => other.toLowerCase() === wanted);
  if (node < 0) {
    add(found, "p", `This run has no node ${name}.`);
    return;
  }
  add(found, "h3", data.nodes[node]);
  for (const text of data.findings[node] ?? []) add(found, "p", text, "suspect bad");
  const figures = figureRows(data, node);
  if (figures.length === 0) add(found, "p", "It has no figure of its own.");
  addTable(found, ["Figure", "Value", "Fleet's median", "Against it", "Its worst part"], figures);
  addTable(found, ["Reading", "Value", "Fleet"], readingRows(data, node));
  if (data.note) add(found, "p", data.note);
}

function offerLookup(data) {
  const input = document.getElementById("node");
  document.getElementById("search").hidden = false;
  const names = document.getElementById("names");
  for (const name of data.nodes) add(names, "option").value = name;
  input.addEventListener("input", () => show(data, input.value));
  for (const link of document.querySelectorAll("[data-node]")) {
    link.addEventListener("click", () => show(data, (input.value = link.dataset.node)));
  }
}

const lookup = document.getElementById("lookup");
if (lookup) offerLookup(JSON.parse(lookup.textContent));

for (const code of document.querySelectorAll(".command code")) {
  const button = add(code.parentElement, "button", "copy");
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent).then(() => (button.textContent = "copied"), () => {});
  });
}

for (const map of document.querySelectorAll(".map")) {
  const [names, values] = JSON.parse(map.dataset.cells);
  const image = map.querySelector("img");
  image.addEventListener("mousemove", (event) => {
    const box = image.getBoundingClientRect();
    const cell = (share) => Math.max(0, Math.min(names.length - 1, Math.floor(share * names.length)));
    const row = cell((event.clientY - box.top) / box.height);
    const column = cell((event.clientX - box.left) / box.width);
    const value = values[row * names.length + column];
    image.title = `${names[row]} to ${names[column]}` + (value ? `: ${value}` : "");
  });
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((more) => (more.open = true)));
