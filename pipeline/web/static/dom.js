// Building elements. Names come from users, so strings only ever become text, never markup.

/**
 * An HTML element: h("button.primary", { onclick, "aria-label": name }, "Save").
 * The attributes may be left out. Children are nodes, strings, numbers or arrays; null and false are skipped.
 */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

/** As `h`, for SVG. */
export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);
}

/** Replace an element's children, which are given as to `h`. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => (child ?? false) !== false));
  return parent;
}

/** A small square of a CSS colour. */
export function swatch(colour) {
  return h("i.swatch", { style: { background: colour } });
}

/** A stacked bar of [{ colour, share }]. What is left of the whole stays grey. */
export function shareBar(parts) {
  const part = ({ colour, share }) => h("i", { style: { width: `${100 * share}%`, background: colour } });
  return h("div.share-bar", parts.map(part));
}

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const made = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(made, rest); // first, since a select's value needs its options
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(made.style, value); // the pages' CSP forbids the attribute
    else if (name === "value") made.value = value;
    else if (typeof value === "boolean" && !name.startsWith("aria-")) made.toggleAttribute(name, value);
    else made.setAttribute(name, value);
  }
  if (classes.length) made.classList.add(...classes);
  return made;
}
