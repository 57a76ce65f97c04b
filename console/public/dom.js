// Builds elements, and updates the page in place. No text is ever parsed as HTML.

/** @typedef {Node | string | null | false} Child */

/**
 * Shows control characters as the log does. They could otherwise hide or reorder the text around them.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/**
 * @param {Element} element
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  fill(element, attributes, children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  fill(element, attributes, children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/**
 * Gives `parent` these children. It changes only what differs, so the focus and a selection survive each update.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function update(parent, children) {
  const earlier = [...parent.childNodes];
  children.forEach((child, index) => {
    const [old, fresh] = [earlier[index], typeof child === "string" ? new Text(visible(child)) : child];
    if (!old) {
      parent.append(fresh);
    } else if (old.nodeName !== fresh.nodeName) {
      old.replaceWith(fresh);
    } else if (old instanceof Element && fresh instanceof Element) {
      updateAttributes(old, fresh);
      update(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) {
      old.nodeValue = fresh.nodeValue;
    }
  });
  for (const old of earlier.slice(children.length)) old.remove();
}

/**
 * The reader decides which `details` are open.
 * @param {Element} old
 * @param {Element} fresh
 */
function updateAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}
