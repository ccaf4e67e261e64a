"use strict";(self.rspackChunkjupyter_gpucheck=self.rspackChunkjupyter_gpucheck||[]).push([[0],{19(e,r,t){var o=t(20),n=t.n(o),a=t(21),c=(t.n(a))()(n());c.push([e.id,`.gpucheck-controls {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 6px;
  max-width: 890px;
}

.gpucheck-button {
  padding: 5px 12px;
  margin: 2px 0;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color2);
  color: var(--jp-ui-font-color0);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}

/* Its label may hold a notebook's name. */
.gpucheck-controls .gpucheck-button {
  max-width: 100%;
  white-space: normal;
  overflow-wrap: anywhere;
}

.gpucheck-primary {
  border-color: #1d64d8;
  background: #1d64d8;
  color: #fff;
}

.gpucheck-button:focus-visible,
.gpucheck-status:focus-visible {
  outline: 2px solid var(--jp-ui-font-color0);
  outline-offset: -2px;
}

.gpucheck-button[aria-disabled='true'] {
  opacity: 0.6;
  cursor: progress;
}

.gpucheck-notice {
  color: var(--jp-ui-font-color1);
}

.gpucheck-dialog {
  max-width: 520px;
}

.gpucheck-status {
  padding: 0 6px;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  cursor: pointer;
}

.gpucheck-panel {
  min-width: 260px;
  padding: 0 12px;
  overflow: auto;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
  overflow-wrap: anywhere;
}

.gpucheck-panel ul {
  padding: 0;
}

.gpucheck-panel li {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 8px;
  padding: 6px 0;
  border-top: 1px solid var(--jp-border-color2);
}

.gpucheck-bar {
  display: flex;
  height: 14px;
  background: var(--jp-layout-color2);
}

.gpucheck-bar span {
  background: #8c8c8c;
}

.gpucheck-bar .gpucheck-own {
  background: #2563eb;
}

.gpucheck-bar .gpucheck-other {
  background: #d97706;
}
`,""]),t.d(r,{},{A:c})},21(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",o=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),o&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),o&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,o,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var c={};if(o)for(var i=0;i<this.length;i++){var p=this[i][0];null!=p&&(c[p]=!0)}for(var u=0;u<e.length;u++){var s=[].concat(e[u]);o&&c[s[0]]||(void 0!==a&&(void 0===s[5]||(s[1]="@layer".concat(s[5].length>0?" ".concat(s[5]):""," {").concat(s[1],"}")),s[5]=a),t&&(s[2]&&(s[1]="@media ".concat(s[2]," {").concat(s[1],"}")),s[2]=t),n&&(s[4]?(s[1]="@supports (".concat(s[4],") {").concat(s[1],"}"),s[4]=n):s[4]="".concat(n)),r.push(s))}},r}},20(e){e.exports=function(e){return e[1]}},12(e,r,t){t.r(r);var o=t(13),n=t.n(o),a=t(14),c=t.n(a),i=t(15),p=t.n(i),u=t(16),s=t.n(u),l=t(17),d=t.n(l),f=t(18),h=t.n(f),v=t(19),g={};g.styleTagTransform=h(),g.setAttributes=s(),g.insert=p().bind(null,"head"),g.domAPI=c(),g.insertStyleElement=d(),n()(v.A,g);let m=v.A&&v.A.locals?v.A.locals:void 0;t.d(r,{},{default:m})},13(e){var r=[];function t(e){for(var t=-1,o=0;o<r.length;o++)if(r[o].identifier===e){t=o;break}return t}function o(e,o){for(var n={},a=[],c=0;c<e.length;c++){var i=e[c],p=o.base?i[0]+o.base:i[0],u=n[p]||0,s="".concat(p," ").concat(u);n[p]=u+1;var l=t(s),d={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==l)r[l].references++,r[l].updater(d);else{var f=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(d,o);o.byIndex=c,r.splice(c,0,{identifier:s,updater:f,references:1})}a.push(s)}return a}e.exports=function(e,n){var a=o(e=e||[],n=n||{});return function(e){e=e||[];for(var c=0;c<a.length;c++){var i=t(a[c]);r[i].references--}for(var p=o(e,n),u=0;u<a.length;u++){var s=t(a[u]);0===r[s].references&&(r[s].updater(),r.splice(s,1))}a=p}}},15(e){var r={};e.exports=function(e,t){var o=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(t)}},17(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},16(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},14(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var o,n,a;o="",t.supports&&(o+="@supports (".concat(t.supports,") {")),t.media&&(o+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(o+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),o+=t.css,n&&(o+="}"),t.media&&(o+="}"),t.supports&&(o+="}"),(a=t.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(o,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},18(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}}}]);