// Making elements. Text only ever becomes text nodes, so no name can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (value !== false) element.setAttribute(name, String(value));
    }
    for (const child of children.flat()) {
        if (child) element.append(child);
    }
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes, ...children) {
    return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes, ...children) {
    return filled(
        document.createElementNS("http://www.w3.org/2000/svg", tag),
        attributes,
        children,
    );
}

/**
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function refill(element, ...children) {
    element.replaceChildren();
    filled(element, {}, children);
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {(string | false | undefined)[]} names */
export function classes(...names) {
    return names.filter(Boolean).join(" ");
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} [attributes]
 */
export function button(label, action, attributes = {}) {
    const element = html("button", { type: "button", ...attributes }, label);
    element.addEventListener("click", action);
    return element;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} tools
 * @param {Child[]} content
 */
export function section(id, title, tools, ...content) {
    return html(
        "section",
        { id },
        html("div", { class: "tools" }, html("h2", {}, title), tools),
        content,
    );
}
