/** What the hub gives the script. */
declare const truss: {
  /** The origin of Truss's page, the only one that may frame the preview. */
  parent: string;
  /** The dev server's, on its host. */
  port: number;
};
