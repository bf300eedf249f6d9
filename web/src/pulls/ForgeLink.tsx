import { ExternalLink } from "lucide-react";
import type { ReactNode } from "react";
import { webAddress } from "./words";

const ELSEWHERE = { target: "_blank", rel: "noreferrer noopener" };

/** Plain text unless `url` is a web page. */
export function ForgeLink({ url, children }: { url: string; children: ReactNode }) {
  if (!webAddress(url)) return <span>{children}</span>;
  return (
    <a className="link" href={url} title={url} {...ELSEWHERE}>
      {children}
    </a>
  );
}

/** Absent unless `url` is a web page. */
export function ForgeIconLink({ url, label }: { url: string; label: string }) {
  if (!webAddress(url)) return null;
  return (
    <a className="button button-quiet button-icon" href={url} title={url} aria-label={label} {...ELSEWHERE}>
      <ExternalLink />
    </a>
  );
}
