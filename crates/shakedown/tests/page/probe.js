// Added to the end of a page by the tests. It logs what a reader would find.
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const texts = (elements) => elements.map((element) => element.innerText.replace(/\s+/g, " "));
  const firstScreen = texts(all(".headlines li, .warnings li, .clause, .suspect").filter((one) => box(one).height > 0 && box(one).bottom <= innerHeight));
  const injected = all("#injected").length;

  const found = {};
  const input = document.getElementById("node");
  for (const name of input ? NAMES : []) {
    input.value = name;
    input.dispatchEvent(new Event("input"));
    found[name] = texts(all("#found"))[0];
  }
  dispatchEvent(new Event("beforeprint"));

  const width = document.documentElement.clientWidth;
  const overflowing = all("body *").filter((one) => box(one).width > 0 && (box(one).right > width + 0.5 || box(one).left < -0.5));
  const isClipped = (one) => getComputedStyle(one).overflow !== "visible" && one.scrollWidth > one.clientWidth + 1;
  const leavesPicture = (text) => {
    const [own, picture] = [box(text), box(text.ownerSVGElement)];
    return own.left < picture.left || own.right > picture.right || own.top < picture.top || own.bottom > picture.bottom;
  };
  const overlaps = (one) => {
    const next = one.nextElementSibling;
    return next?.tagName === "SPAN" && box(one).right > box(next).left;
  };
  const crosses = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom - 2 && b.top + 2 < a.bottom - 2;
  const collides = (text) => [...text.ownerSVGElement.querySelectorAll("text")].some((other) => other !== text && crosses(box(text), box(other)));
  const cut = [...all("svg text").filter(collides), ...all("body :not(input, svg, svg *)").filter(isClipped), ...all("svg text").filter(leavesPicture), ...all(".axis span").filter(overlaps)];
  const broken = all("a[href^='#']").filter((link) => !document.getElementById(link.hash.slice(1)));
  const image = document.querySelector(".map img");
  image?.dispatchEvent(new MouseEvent("mousemove", { clientX: box(image).right - 2, clientY: box(image).top + 2 }));

  console.log("PROBE " + JSON.stringify({
    width: innerWidth,
    firstScreen,
    found,
    text: texts([document.body])[0].slice(0, 30000),
    problems: [...overflowing, ...cut, ...broken].slice(0, 5).map((one) => one.outerHTML.slice(0, 200)),
    injected,
    dots: all(".dot, .picture i").map((dot) => dot.title).slice(0, 200),
    cell: image?.title,
    colors: [".line.good .dot", ".line.bad .dot"].flatMap((selector) => all(selector).slice(0, 1)).map((dot) => getComputedStyle(dot).backgroundColor),
  }) + " END");
});
