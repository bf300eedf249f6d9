import { CircleAlert, Unplug } from "lucide-react";
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { useRequest } from "@/data/useRequest";
import { Note } from "@/projects/states";
import { Button } from "@/ui/Button";
import { Empty, Loading } from "@/ui/Status";
import { linkTo } from "./api";
import { type Mode, type News, type Order, readNews } from "./messages";
import "./PreviewFrame.css";

/** The page may not lead Truss's own tab elsewhere, nor may a window that it opens. */
const SANDBOX = "allow-scripts allow-same-origin allow-forms allow-popups allow-modals allow-downloads";

/** A browser does not say that a frame failed to load, so silence for this long is taken for that. */
const SILENCE_MS = 6000;

interface Props {
  previewId: string;
  /** Where to begin, with any query and fragment. To go there again, give the component a new `key`. */
  path: string;
  /** For screen readers. */
  title: string;
  /** When this changes, the page is loaded again where it is. */
  version?: unknown;
  mode?: Mode;
  onNews?: (news: News) => void;
  /** Whether Truss's script answers in what is shown. It is only in HTML that comes from the preview. */
  onAnswering?: (answering: boolean) => void;
}

/** Signs this browser in to a preview, and shows its page in all the room that a flex column gives it. */
export function PreviewFrame(props: Props) {
  return <SignedIn key={`${props.previewId} ${props.path}`} {...props} />;
}

function SignedIn({ previewId, path, title, version, mode = "using", onNews, onAnswering }: Props) {
  const frame = useRef<HTMLIFrameElement>(null);
  const page = useRef({ path, version });
  const [answering, setAnswering] = useState(false);
  const { value: link, error, reload } = useRequest(path, (signal) => linkTo(previewId, page.current.path, signal));

  const [heardFrom, setHeardFrom] = useState<string>();
  const [waitedFor, setWaitedFor] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(setWaitedFor, SILENCE_MS, link?.url);
    return () => clearTimeout(timer);
  }, [link]);

  function tell(order: Order) {
    if (link) frame.current?.contentWindow?.postMessage(order, link.origin);
  }
  function greet() {
    setAnswering(false);
    tell({ truss: "hello", mode });
  }
  const hear = useEffectEvent(({ source, origin, data }: MessageEvent) => {
    const news = source === frame.current?.contentWindow && origin === link?.origin && readNews(data);
    if (!news) return;
    setHeardFrom(link?.url);
    if (news.truss === "ready") greet();
    if (news.truss === "place") {
      page.current.path = news.path;
      setAnswering(true);
    }
    onNews?.(news);
  });
  useLayoutEffect(() => {
    const listening = new AbortController();
    addEventListener("message", (event) => hear(event), listening);
    return () => listening.abort();
  }, []);

  useEffect(() => {
    onAnswering?.(answering);
    return () => onAnswering?.(false);
  }, [answering]);
  useEffect(() => {
    tell({ truss: "mode", mode });
    if (mode === "pointing") frame.current?.focus();
  }, [mode]);
  useEffect(() => {
    if (Object.is(page.current.version, version)) return;
    page.current.version = version;
    // The page's own reload keeps its scroll. One that does not answer may have lost its sign-in, so gets a new link.
    if (answering) tell({ truss: "reload" });
    else reload();
    setAnswering(false);
  }, [version]);

  if (error) {
    return (
      <Empty icon={CircleAlert} title="Could not open the page">
        <p className="verbatim">{error}</p>
        <Button onClick={reload}>Try again</Button>
      </Empty>
    );
  }
  if (!link) return <Loading what="the page" />;
  return (
    <>
      {waitedFor === link.url && heardFrom !== link.url && (
        <Note icon={Unplug} actions={<Button onClick={reload}>Try again</Button>}>
          Nothing has come from {link.origin}. {link.ifUnreachable}
        </Note>
      )}
      {/* A new link gets a new frame, since a change of `src` would be a step in Truss's own history. */}
      <iframe
        key={link.url}
        ref={frame}
        className="preview-frame"
        title={title}
        src={link.url}
        sandbox={SANDBOX}
        allow="clipboard-write; fullscreen"
        onLoad={greet}
      />
    </>
  );
}
