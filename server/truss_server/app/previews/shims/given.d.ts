/** What the hub gives page.js. */
declare const truss: {
  /** The page is in a frame of another site's. */
  partitioned: boolean;
  /** Where neighbours share cookies: the name of one that changes whenever any of the app's does. */
  stamp: string;
};
