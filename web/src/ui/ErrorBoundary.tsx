import { Bug } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Button } from "./Button";
import { Empty } from "./Status";

interface Props {
  children: ReactNode;
  /** Wraps the report of a crash, where it cannot stand in the children's place as it is. */
  frame?: (fault: ReactNode) => ReactNode;
}

/** Keeps a crash, or a failure to load code, from reaching anything outside. */
export class ErrorBoundary extends Component<Props, { fault?: string }> {
  override state: { fault?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { fault: String(error) };
  }

  override render() {
    const { children, frame = (fault) => fault } = this.props;
    if (this.state.fault === undefined) return children;
    return frame(
      <Empty icon={Bug} title="This could not be drawn">
        <p className="mono">{this.state.fault}</p>
        <div className="row">
          <Button onClick={() => this.setState({ fault: undefined })}>Try again</Button>
          <Button onClick={() => location.reload()}>Reload the page</Button>
        </div>
      </Empty>,
    );
  }
}
