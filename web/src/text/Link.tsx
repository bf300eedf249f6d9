/** Links and images in outside text. */

import { Image as ImageIcon } from "lucide-react";
import { type ComponentType, createContext, Fragment, type MouseEvent, type ReactNode, use } from "react";
import { toast } from "@/ui/Toasts";
import { goToHeading } from "./headings";
import { destination, type FileSpot, mentions } from "./links";
import { isLocal, localAddresses } from "./localAddresses";

export interface ImageProps {
  /** As it is written. */
  path: string;
  alt: string;
  /** In pixels. */
  width?: number;
  /** Stands for it until it is read, and if it cannot be. */
  children: ReactNode;
}

export interface Files {
  open(spot: FileSpot): void;
  Image: ComponentType<ImageProps>;
}

/** The files that a text's paths mean. Without them such links are plain text, and no image is drawn. */
export const LinkedFiles = createContext<Files | undefined>(undefined);

/** Opens an address on localhost, as its writer meant it. Without this it is a link like any other. */
export const OpenLocalLink = createContext<((url: URL) => void) | undefined>(undefined);

/** What is in a link cannot be another. */
const InLink = createContext(false);

/** `label` is its text, which may name the line that its address leaves out. */
export function Link({ href, label = "", children }: { href: string; label?: string; children: ReactNode }) {
  const to = destination(href);
  if (!to || use(InLink)) return children;
  const inside = <InLink value>{children}</InLink>;
  if ("url" in to) return <WebLink url={to.url}>{inside}</WebLink>;
  if ("anchor" in to) return <HeadingLink anchor={to.anchor}>{inside}</HeadingLink>;
  const { line, column } = to.line ? to : (mentions(label)[0]?.spot ?? to);
  return <FileLink spot={{ ...to, line, column }}>{inside}</FileLink>;
}

function WebLink({ url, className = "link", children }: { url: string; className?: string; children: ReactNode }) {
  const openLocal = use(OpenLocalLink);
  function follow(event: MouseEvent) {
    if (!openLocal || !isLocal(url)) return;
    event.preventDefault();
    openLocal(new URL(url));
  }
  return (
    <a className={className} href={url} title={url} target="_blank" rel="noreferrer noopener" onClick={follow}>
      {children}
    </a>
  );
}

export const sayNoSuchHeading = (anchor: string) => toast(`There is no heading “${anchor}” here.`);

function HeadingLink({ anchor, children }: { anchor: string; children: ReactNode }) {
  function go({ currentTarget }: MouseEvent) {
    const document = currentTarget.closest(".markdown");
    if (document && !goToHeading(document, anchor)) sayNoSuchHeading(anchor);
  }
  return (
    <button type="button" className="link" title={`#${anchor}`} onClick={go}>
      {children}
    </button>
  );
}

function FileLink({ spot, className = "link", children }: { spot: FileSpot; className?: string; children: ReactNode }) {
  const files = use(LinkedFiles);
  if (!files) return children;
  const title = spot.line ? `Open ${spot.path} at line ${spot.line}` : spot.path;
  return (
    <button type="button" className={className} title={title} onClick={() => files.open(spot)}>
      {children}
    </button>
  );
}

/** One of the project's own is drawn. Any other is a link, so that showing a text sends no request elsewhere. */
export function Image({ src, alt, width }: { src: string; alt: string; width?: number }) {
  const files = use(LinkedFiles);
  const from = destination(src);
  const standIn = (
    <Link href={src}>
      <ImageIcon aria-label="Image, not loaded" role="img" /> {alt || "Image"}
    </Link>
  );
  if (!files || !from || !("path" in from)) return standIn;
  return (
    <files.Image path={from.path} alt={alt} width={width}>
      {standIn}
    </files.Image>
  );
}

interface MentionsProps {
  text: string;
  /** Draws a part of the text, where that is not plain. */
  draw?: (start: number, end: number) => ReactNode;
}

/** A text in which each `src/app.py:20` opens that line, and each `localhost:3000` that page. */
export function Mentions({ text, draw = (start, end) => text.slice(start, end) }: MentionsProps) {
  const free = !use(InLink);
  const pages = free && use(OpenLocalLink) ? localAddresses(text) : [];
  const lines = free && use(LinkedFiles) ? mentions(text) : [];
  const apart = lines.filter(({ start, end }) => pages.every((page) => end <= page.start || start >= page.end));
  const found = [...pages, ...apart].sort((a, b) => a.start - b.start);
  return (
    <>
      {found.map(({ start, end, ...to }, index) => (
        <Fragment key={start}>
          {draw(found[index - 1]?.end ?? 0, start)}
          {"url" in to ? (
            <WebLink url={to.url} className="mention">
              {draw(start, end)}
            </WebLink>
          ) : (
            <FileLink spot={to.spot} className="mention">
              {draw(start, end)}
            </FileLink>
          )}
        </Fragment>
      ))}
      {draw(found.at(-1)?.end ?? 0, text.length)}
    </>
  );
}
